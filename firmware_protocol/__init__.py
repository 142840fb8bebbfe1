"""The wire format, the UC1610 controller and the board firmware."""
