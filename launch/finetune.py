"""deepspeed launch/finetune.py --task sentiment --train FILE --base MODEL --out MODEL"""

import sys

from sentilare_cli.main import main

if __name__ == "__main__":
    main(["finetune", *sys.argv[1:]])
