"""mmWave radar: recordings, signal processing, simulation and tracking."""
