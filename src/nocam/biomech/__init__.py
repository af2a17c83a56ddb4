"""Biomechanics: OpenSim coordinates, muscle-tendon lengths and gait."""

from nocam.biomech.gait import Gait, Stride, analyse_gait
from nocam.biomech.muscles import muscle_tendon_lengths
from nocam.body.editing import in_place
from nocam.pipeline.motions import load_mot, with_coordinates

__all__ = ["Gait", "Stride", "analyse_gait", "in_place", "load_mot", "muscle_tendon_lengths", "with_coordinates"]
