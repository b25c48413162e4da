"""The panels that open beside the panes."""
