"""One file per kind of stream: its facts, `evolve` and `violation`. No I/O and no clock."""
