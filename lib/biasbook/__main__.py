from biasbook.cli import main

raise SystemExit(main())
