"""One interface per kind of device, and the drivers behind them."""
