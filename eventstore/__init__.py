"""Records, commits, the hash chain and blobs. Nothing here knows what an agent is."""
