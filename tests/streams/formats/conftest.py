collect_ignore = ["make_home_1.py"]  # it imports the modules of release 0.1
