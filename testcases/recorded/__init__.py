"""Makes a case of a recorded conversation, whether it is a run's, a trace's or a chat file's."""
