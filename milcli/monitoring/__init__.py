"""Watches over data and models: the gate, drift and leaks."""
