"""Each kind of thing that can be added has one table, and the rest follows from it."""

import numpy as np
import pytest
from pytest import approx

import napari_droptrack as dt
from napari_droptrack.forecast.models.registry import PREDICTORS
from napari_droptrack.io.models.container import SHIPPED
from napari_droptrack.io.models.segmenter import load_segmenter
from napari_droptrack.io.pictures import readers
from napari_droptrack.io.pictures.frames import Frames
from napari_droptrack.measures import registry
from napari_droptrack.outlines import geometry
from napari_droptrack.segmentation.methods import METHODS
from napari_droptrack.simulate.targets import draw

PICTURE = draw((80, 80), [(40, 40, 20)])


@pytest.mark.parametrize(
    ("settings", "name", "table"),
    [(dt.AnalysisSettings, "method", METHODS), (dt.ForecastSettings, "model", PREDICTORS)],
)
def test_a_setting_offers_all_that_its_table_holds(settings, name, table):
    (option,) = (option for option in settings.describe() if option.name == name)
    assert option.choices == tuple(table)


def test_a_new_reader(monkeypatch, tmp_path):
    def open_text(path, _):
        return Frames(path.name, 1, lambda _: np.loadtxt(path))

    reader = readers.Reader(open_text, (".asc",), "still")
    monkeypatch.setattr(readers, "READERS", (*readers.READERS, reader))
    np.savetxt(tmp_path / "a.asc", PICTURE)
    assert dt.analyze(tmp_path / "a.asc").summary["count"] == 1


def test_a_new_measure_gets_its_units(monkeypatch):
    def perimeter(outlines, to_square):
        return {"perimeter_px": geometry.perimeter(outlines * to_square)}

    measure = registry.Measure(perimeter, needs_picture=False)
    monkeypatch.setattr(registry, "MEASURES", (*registry.MEASURES, measure))
    assert dt.analyze(PICTURE, pixel_size="2um").table.perimeter_um[0] == approx(
        80 * np.pi, rel=0.01
    )


def test_the_segmenter_is_a_setting(tmp_path, droptrack):
    blind = load_segmenter(SHIPPED / "segmenter.safetensors")
    blind.tracer.verdict.bias.data[0] = -100
    dt.save_segmenter(blind, path := tmp_path / "blind.safetensors")
    assert dt.analyze(PICTURE, segmenter=path).table.empty
    np.save(tmp_path / "a.npy", PICTURE)
    _, printed, _ = droptrack(
        "analyze", tmp_path / "a.npy", "--out", tmp_path / "out", "--segmenter", path
    )
    assert "no droplet was found" in printed
    with pytest.raises(dt.InputError, match="segmenter, analyse the input again"):
        dt.analyze(PICTURE).with_settings(segmenter=path)
    with pytest.raises(dt.InputError, match="not a segmenter but a shape model"):
        dt.analyze(PICTURE, segmenter=SHIPPED / "shapes-default.safetensors")
