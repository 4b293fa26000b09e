"""Scripted programs whose traffic resembles training. Each host plays its part until it is stopped."""
