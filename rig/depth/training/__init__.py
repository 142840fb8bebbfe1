"""Makes the depth network's weights from generated scenes. Users never need it."""
