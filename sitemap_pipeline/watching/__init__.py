"""Requests for the listed pages, to see that they answer. Nothing here runs unless someone asks for it."""
