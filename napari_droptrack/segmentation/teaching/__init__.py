"""Training the networks on rendered scenes, and fine-tuning them on a lab's pictures."""
