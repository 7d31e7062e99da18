from ._tools.commands.main import main

raise SystemExit(main())
