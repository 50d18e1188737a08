"""Times every feature through every interface, and ranks each by its distance from what it must cost."""
