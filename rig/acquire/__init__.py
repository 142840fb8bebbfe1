"""Plans, the runner, metering and the verdict on each shot."""
