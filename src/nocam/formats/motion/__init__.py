"""The motion files of animation and biomechanics."""
