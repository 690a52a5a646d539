"""A web service that loads its model once, and answers on many threads.

    pip install flask
    SENTILARE_MODEL=runs/model flask --app examples/web_service.py run
    curl localhost:5000/analyze --json '{"reviews": ["Fine tea, slow staff."]}'

In production, give `create_app()` to a WSGI server such as gunicorn.
"""

import os
from typing import Any

from flask import Flask, request

import sentilare

MOST_BYTES, MOST_REVIEWS = 1 << 20, 1000


def create_app() -> Flask:
    analyzer = sentilare.Analyzer(os.environ["SENTILARE_MODEL"])
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = MOST_BYTES

    @app.post("/analyze")
    def analyze() -> tuple[dict[str, Any], int]:
        body = request.get_json(silent=True)
        reviews = body.get("reviews") if isinstance(body, dict) else None
        if not isinstance(reviews, list) or len(reviews) > MOST_REVIEWS:
            return {"error": f'Send JSON: {{"reviews": [at most {MOST_REVIEWS} texts]}}.'}, 400
        try:
            return {"analyses": [found.to_dict() for found in analyzer.analyze(reviews)]}, 200
        except sentilare.SentilareError as error:
            return {"error": str(error)}, 400

    return app
