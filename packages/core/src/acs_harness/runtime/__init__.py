"""How a run follows threads and forks, how logic waits, and how a library's name is wrapped."""
