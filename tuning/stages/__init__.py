"""Stages hand out tasks and take their results. An executor runs the tasks."""
