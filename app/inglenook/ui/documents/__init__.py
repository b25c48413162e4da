"""Attachments in the window: in the message box, in the transcript and in the panel."""
