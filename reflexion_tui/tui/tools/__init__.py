"""What tasks and jobs with tools share in the app: being shown how, and offering changes."""
