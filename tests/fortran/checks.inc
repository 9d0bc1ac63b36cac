! For a program that declares `topic` and `checks`, and uses error_unit.
  subroutine begin(name)
    character(len=*), intent(in) :: name
    topic = name
    checks = 0
  end subroutine

  subroutine check(holds)
    logical, intent(in) :: holds
    checks = checks + 1
    if (holds) return
    write (error_unit, '("check ", i0, " of ", a, " has failed")') checks, trim(topic)
    error stop 1
  end subroutine
