"""`python -m purlrec`, the same as the `purlrec` command."""

from purlrec.cli import main

if __name__ == "__main__":
    main()
