"""How often the gates halt harmless and bad releases in simulation, and how long they take."""
