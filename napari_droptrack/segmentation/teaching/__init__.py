"""Train the networks on rendered scenes, and fine-tune them on a lab's own pictures.

`training` has the losses and the loop. It learns from scenes, from which `examples` cuts augmented
inputs and their targets. A scene is either rendered by `simulate`, or cut from a real picture with
reviewed outlines (`labelled`). `fine_tuning` trains a copy of the networks on both kinds, and
adopts it only if `scoring` shows a gain on outlines that were held out.
"""
