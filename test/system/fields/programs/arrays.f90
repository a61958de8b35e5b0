! As arrays.c, with allocatables and two OpenMP threads.
module fields
  use iso_c_binding
  implicit none
  integer(8), parameter :: cells = 2**21, nodes = 2**17, steps = 4000
  integer(8), allocatable :: u(:), v(:)
  type node
    type(node), pointer :: next
    integer(8) :: payload(7)
  end type
  type link
    type(node), pointer :: to
  end type
  type(link) :: links(0:nodes - 1)
  interface
    subroutine clock_gettime(clock, time) bind(c)
      import
      integer(c_int), value :: clock
      integer(8) :: time(2)
    end subroutine
  end interface
contains
  real(8) function cpu_seconds()
    integer(8) :: time(2)
    call clock_gettime(3, time)
    cpu_seconds = time(1) + 1d-9 * time(2)
  end function
end module

program arrays
  use fields
  implicit none
  integer(8), allocatable :: w(:)
  type(node), pointer :: here
  integer(8) :: i, at
  real(8) :: seconds, last, times(5), spent(4)
  character(32) :: argument

  call get_command_argument(1, argument)
  read (argument, *) seconds
  allocate(u(0:cells - 1))  ! fields::u
  allocate(v(0:cells - 1))  ! fields::v
  allocate(w(0:cells - 1))  ! w
  u = 4
  v = 8
  w = 12
  do i = 0, nodes - 1
    allocate(links(i)%to)
  end do
  do i = 0, nodes - 1
    links(i)%to%next => links(iand(i * 1664525 + 1, nodes - 1))%to
  end do
  print '(a)', 'ready'
  flush (6)

  spent = 0
  !$omp parallel num_threads(2) private(at, here, last, times) reduction(+:spent)
  at = 0
  here => links(0)%to
  last = cpu_seconds() + seconds / 2
  do while (cpu_seconds() < last)
    times(1) = cpu_seconds()
    do i = 1, 4 * steps
      at = iand(at * 1664525 + u(at) + 1, cells - 1)
    end do
    times(2) = cpu_seconds()
    do i = 1, 2 * steps
      at = iand(at * 1664525 + v(at) + 1, cells - 1)
    end do
    times(3) = cpu_seconds()
    do i = 1, steps
      at = iand(at * 1664525 + w(at) + 1, cells - 1)
    end do
    times(4) = cpu_seconds()
    do i = 1, 3 * steps
      here => here%next
    end do
    times(5) = cpu_seconds()
    ! A lap that took this long was stopped with its virtual machine, and not at work.
    if (times(5) - times(1) > 0.04) cycle
    spent = spent + times(2:) - times(:4)
  end do
  here%payload(1) = at
  !$omp end parallel
  print '(4f12.6)', spent
end program
