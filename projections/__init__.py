"""State rebuilt from the log: streams, transcripts, replay and the index. Nothing here writes to it."""
