version: v2
lint:
  use:
    - STANDARD
  except:
    # The services are Recognition, Gallery, Models and Admin.
    - SERVICE_SUFFIX
