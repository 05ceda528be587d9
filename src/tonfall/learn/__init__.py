"""Fitted parts that the recipes share."""
