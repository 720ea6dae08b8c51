"""Makes report.html. Each module prepares one part of it, and `html_page` fills `templates/report.html` with them."""
