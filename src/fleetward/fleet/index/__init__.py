"""The in-memory index. It is a cache of the stored rows, and catches up with them before it answers."""
