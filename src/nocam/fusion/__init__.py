"""IMUs and a radar together: the limbs from both, and the place in the room from the radar."""
