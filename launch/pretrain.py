"""deepspeed launch/pretrain.py --data CORPUS --base FacebookAI/roberta-base --out MODEL"""

import sys

from sentilare_cli.main import main

if __name__ == "__main__":
    main(["pretrain", *sys.argv[1:]])
