"""The commands that train networks on simulated data."""

import napari_droptrack as dt
from napari_droptrack.shape import paper


def test_the_papers_model_takes_the_largest_seed_and_leaves_an_earlier_plot_alone(
    droptrack, monkeypatch, tmp_path
):
    monkeypatch.setattr(paper, "SHAPE_COUNT", 8)
    model, plot = tmp_path / "mine.safetensors", tmp_path / "mine-errors.png"
    plot.write_text("an earlier plot")
    options = ["--simulated", "paper", "--seed", 2**31]
    status, printed, _ = droptrack("shapes", "train", "--out", model, *options)
    assert (status, str(model) in printed) == (0, True)
    assert dt.load_shape_model(model).record["seed"] == 2**31
    assert plot.read_text() == "an earlier plot"
