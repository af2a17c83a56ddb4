"""What an FMCW radar sends, and where its antennas are."""

from __future__ import annotations

from dataclasses import dataclass

SPEED_OF_LIGHT = 299_792_458.0
MIN_LOOPS = 4
MIN_SAMPLES = 16


@dataclass(frozen=True)
class Chirp:
    """The waveform of one frame: `loops` rounds in which each transmitter sends one ramp."""

    start_frequency: float
    """Hz at the start of the ramp."""
    slope: float
    """Hz per second."""
    idle_time: float
    """Seconds between ramps."""
    adc_start_time: float
    """Seconds from the start of the ramp to its first sample."""
    ramp_time: float
    """Seconds that a ramp lasts."""
    sample_rate: float
    """Complex samples per second."""
    samples: int
    """Samples in a ramp."""
    loops: int
    transmitters: int
    """Turns in a loop. Transmitters that always fire together count as one."""
    receivers: int

    @property
    def shape(self) -> tuple[int, int, int]:
        """Of a frame of samples: loop, virtual antenna (a transmitter's receivers, then the next one's), sample."""
        return self.loops, self.transmitters * self.receivers, self.samples

    @property
    def bandwidth(self) -> float:
        """Hz swept while sampling."""
        return self.slope * self.samples / self.sample_rate

    @property
    def wavelength(self) -> float:
        """Metres, in the middle of the sampled sweep."""
        return SPEED_OF_LIGHT / (self.start_frequency + self.slope * self.adc_start_time + self.bandwidth / 2)

    @property
    def range_resolution(self) -> float:
        """Metres per range bin."""
        return SPEED_OF_LIGHT / (2 * self.bandwidth)

    @property
    def max_speed(self) -> float:
        """Metres per second, toward or away, beyond which Doppler wraps around."""
        return self.wavelength / (4 * self.transmitters * (self.idle_time + self.ramp_time))

    @property
    def doppler_resolution(self) -> float:
        """Metres per second per Doppler bin."""
        return 2 * self.max_speed / self.loops


@dataclass(frozen=True)
class Antennas:
    """The virtual antennas, in the order of `Chirp.shape`."""

    name: str
    """Which layout this is, for messages."""
    positions: tuple[tuple[float, float], ...]
    """x (right) and z (up) in half wavelengths. An echo from direction d arrives with phase -π position · d."""
    gains: tuple[complex, ...]
    """Calibration: what each antenna's samples are to be multiplied by."""
    range_bias: float = 0.0
    """Metres by which the board overstates range."""
