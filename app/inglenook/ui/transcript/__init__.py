"""The widgets that draw the messages of one chat."""
