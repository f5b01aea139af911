"""Pure readers of transcripts: bytes in, one common view out."""
