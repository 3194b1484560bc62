"""Q-networks, and double Q-learning on any game."""
