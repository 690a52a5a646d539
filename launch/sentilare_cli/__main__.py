"""python -m sentilare_cli COMMAND, which is also how the DeepSpeed launcher can start it."""

from sentilare_cli.main import main

if __name__ == "__main__":
    main()
