"""The one decode loop, and the state that it works on."""
