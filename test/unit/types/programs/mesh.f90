! Each `expect FUNCTION: A; B` lists all the members that the function may be said to access.
module mesh
  type cell
    real(8) :: heat, pressure, density
    type(cell), pointer :: next
  end type
  type(cell), allocatable :: cells(:)
contains
  ! expect allocatable: mesh::cell.pressure
  real(8) function allocatable(n) bind(c)
    integer, value :: n
    integer i
    allocatable = 0
    do i = 1, n
      allocatable = allocatable + cells(i)%pressure
    end do
  end

  ! expect __mesh_MOD_linked: mesh::cell.next; mesh::cell.density
  subroutine linked(c)
    type(cell), pointer :: c
    do while (associated(c%next))
      c%density = 1
      c => c%next
    end do
  end

  ! expect __mesh_MOD_parallel._omp_fn.0: mesh::cell.density
  subroutine parallel(some, n)
    integer n, i
    type(cell) :: some(n)
    !$omp parallel do
    do i = 1, n
      some(i)%density = 2
    end do
  end
end
