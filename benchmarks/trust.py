"""Verdicts, answers and intervals: python benchmarks/trust.py [PART ...]"""

import sys

import numpy as np
import pandas as pd
from common import IMAGES, SHARED, run, seconds, show

import napari_droptrack as dt
from napari_droptrack.outlines import geometry
from napari_droptrack.outlines.store import ContourStore
from napari_droptrack.results.pictures.findings import findings_steps
from napari_droptrack.results.pictures.measuring.tabulate import Collector
from napari_droptrack.results.pictures.result import PictureResult
from napari_droptrack.segmentation.outcome import Segmentation
from napari_droptrack.simulate import appearances_for_movies, movies, scenes
from napari_droptrack.support.progress import finish
