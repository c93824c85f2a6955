"""Networks of dark or bright lines with a width: cracks, vessels, roads and fibres."""
