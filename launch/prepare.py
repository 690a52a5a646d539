"""ray submit prep_cluster.yaml launch/prepare.py -- REVIEWS --out CORPUS"""

import sys

from sentilare_cli.main import main

if __name__ == "__main__":
    main(["prep", "--address", "auto", *sys.argv[1:]])
