"""Work on whole sessions: importing, processing, stored results and exporting."""
