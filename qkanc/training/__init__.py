"""Objectives, strategies and retraining."""
