"""Jobs, and the executors that run them: on Ray Tune, or inline."""
