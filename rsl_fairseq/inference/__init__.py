"""Using trained models: model folders, translating, scoring, calibration, import and export."""
