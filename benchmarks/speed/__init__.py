"""CPU time and memory of the agent, of its stages and of every command, beside peers and floors."""
