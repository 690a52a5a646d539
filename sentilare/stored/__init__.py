"""Models on disk: our folder, exports, and the checkpoint of SentiLARE's authors."""
