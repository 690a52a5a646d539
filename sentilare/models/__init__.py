"""SentiLARE and BERT-IL on stock transformers encoders, and the model folder."""
