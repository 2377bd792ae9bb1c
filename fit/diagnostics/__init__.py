"""How well a fit describes each subject, and which of several fits predicts best."""
