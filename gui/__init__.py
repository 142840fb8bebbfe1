"""The desktop application: windows over the `rig` API."""
