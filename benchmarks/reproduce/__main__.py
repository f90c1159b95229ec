from reproduce.command import main
from reproduce.lab import prepare_process

if __name__ == "__main__":
    prepare_process()
    main()
