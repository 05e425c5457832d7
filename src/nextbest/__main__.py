from nextbest.cli.main import main

raise SystemExit(main())
